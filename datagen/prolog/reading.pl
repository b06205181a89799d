% Reads a user's clauses as data, for those who want to look at them or keep them apart from a library's.

:- module(kandy_reading, [terms/2, renamed/3]).

:- use_module(library(apply)).
:- use_module(library(listing)).
:- use_module(library(lists)).
:- use_module(library(pairs)).

%!  terms(+Text:string, -Reply:atom) is det.
%
%   Reply is `text` and the clauses as JSON, or a problem as for judge/7. Names are lists of character codes.

terms(Text, Reply) :- reply(( clauses(Text, Clauses), json(Clauses) ), Reply).

%!  renamed(+Text:string, +Prefix:string, -Reply:atom) is det.
%
%   Reply is `text` and the character codes of the same program, with Prefix before each predicate that it defines.

renamed(Text, Prefix, Reply) :-
    reply(( kandy_judge:definitions(file, Text, Definitions),
            pairs_keys_values(Definitions, Own, Groups), append(Groups, Clauses),
            maplist(rename_clause(Own-Prefix), Clauses, Renamed),
            with_output_to(codes(Codes), maplist(write_clause, Renamed)),
            write(Codes)
          ), Reply).

:- meta_predicate reply(0, -).
reply(Goal, Reply) :-
    catch(( with_output_to(atom(Output), Goal), Fields = [text, Output] ), Error, kandy_judge:problem(Error, Fields)),
    atomic_list_concat(Fields, '\t', Reply).

% As JSON

clauses(Text, Clauses) :-
    kandy_judge:definitions(file, Text, _),
    setup_call_cleanup(open_string(Text, Stream), read_marked(Stream, Clauses), close(Stream)).

%   A named variable that stands only once in its clause becomes '$lone'(Name).
read_marked(Stream, Clauses) :-
    read_term(Stream, Term, [module(kandy_judge), singletons(Lone), quasi_quotations(_)]),
    (   Term == end_of_file
    ->  Clauses = []
    ;   maplist(mark, Lone), Clauses = [Term|Rest], read_marked(Stream, Rest)
    ).

mark(Name = Variable) :- ( sub_atom(Name, 0, 1, _, '_') -> true ; Variable = '$lone'(Name) ).

json(Term) :- var(Term), !, node(variable, '_', []).
json('$lone'(Name)) :- atom(Name), !, node(lone, Name, []).
json(Term) :- is_list(Term), !, node(list, '', Term).
json(Term) :- number(Term), !, node(number, Term, []).
json(Term) :- string(Term), !, node(string, Term, []).
json(Term) :- atom(Term), !, node(atom, Term, []).
json(Term) :- compound(Term), \+ is_dict(Term), !, compound_name_arguments(Term, Name, Parts), node(compound, Name, Parts).
json(_) :- node(variable, '_', []).

node(Kind, Name, Parts) :-
    format(codes(Codes), '~w', [Name]),
    format('["~w",~w', [Kind, Codes]), forall(member(Part, Parts), ( write(','), json(Part) )), write(']').

% Renaming

rename_clause(Own, (Head :- Body), (NewHead :- NewBody)) :- rename(Own, 0, Head, NewHead), rename(Own, 0, Body, NewBody).

%   Goal is called with Extra more arguments. Only goals are renamed, and never data of the same shape.
rename(_, _, Goal, Goal) :- \+ callable(Goal), !.
rename(Own, Extra, Parameters>>Body, Parameters>>New) :-
    is_list(Parameters), !, length(Parameters, Taken), Left is max(0, Extra - Taken), rename(Own, Left, Body, New).
rename(Indicators-Prefix, Extra, Goal, New) :-
    Goal =.. [Name|Arguments], length(Arguments, Given), Arity is Given + Extra, functor(Whole, Name, Arity),
    (   memberchk(Name/Arity, Indicators)
    ->  atom_concat(Prefix, Name, NewName), New =.. [NewName|Arguments]
    ;   kandy_judge:pure(Name/Arity), predicate_property(kandy_judge:Whole, meta_predicate(Head))
    ->  Head =.. [_|AllModes], length(Modes, Given), append(Modes, _, AllModes),
        maplist(rename_argument(Indicators-Prefix), Modes, Arguments, NewArguments), New =.. [Name|NewArguments]
    ;   New = Goal
    ).

rename_argument(Own, Mode, Goal, New) :- integer(Mode), !, rename(Own, Mode, Goal, New).
rename_argument(Own, ^, Goal, Variable^New) :- nonvar(Goal), Goal = Variable^Inner, !, rename_argument(Own, ^, Inner, New).
rename_argument(Own, ^, Goal, New) :- !, rename(Own, 0, Goal, New).
rename_argument(_, _, Argument, Argument).

write_clause(Clause) :- portray_clause(current_output, Clause, [portray(false), module(kandy_judge)]).
