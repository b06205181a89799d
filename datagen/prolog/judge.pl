% Labels scenes with an untrusted rule. Clauses are read as data, never consulted. They may call only each
% other and a fixed list of predicates without side effects, and they live for one request.

:- module(kandy_judge, [judge/7, values/5, predicates/2]).

:- use_module(library(aggregate)).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(modules)).
:- use_module(library(occurs)).
:- use_module(library(ordsets)).
:- use_module(library(pairs)).

:- set_prolog_flag(stack_limit, 268435456).

%!  judge(+Name:string, +Rule:string, +Background:string, +Facts:string, +Terms:string, +Limit:integer, -Reply:atom) is det.
%
%   Limit is the most inferences for a scene. Terms is a list of scenes, as text. Reply is `labels` followed by a 0 or 1 for Name/1 on each scene, or
%   the kind of a problem followed by its details. The fields are separated by tabs.

judge(Name, Rule, Background, Facts, Terms, Limit, Reply) :-
    catch(( term_string(Scenes, Terms),
            atom_string(Entry, Name),
            program(Entry/1, Rule, Background, Facts, Clauses),
            in_temporary_module(Module, load(Module, Clauses), labels(Module:Entry, Limit, Scenes, Labels)),
            Fields = [labels|Labels]
          ),
          Error,
          problem(Error, Fields)),
    atomic_list_concat(Fields, '\t', Reply).

%!  values(+Rule:string, +Background:string, +Terms:string, +Limit:integer, -Reply:atom) is det.
%
%   Reply is `text` and, for each scene, the list of all Values for which value(Scene, Value) holds.

values(Rule, Background, Terms, Limit, Reply) :-
    catch(( term_string(Scenes, Terms),
            program(value/2, Rule, Background, "", Clauses),
            in_temporary_module(Module, load(Module, Clauses), all_values(Module, Limit, Scenes, Values)),
            format(atom(Text), '~w', [Values]),
            Fields = [text, Text]
          ),
          Error,
          problem(Error, Fields)),
    atomic_list_concat(Fields, '\t', Reply).

%!  predicates(+Text:string, -Reply:atom) is det.
%
%   Reply is `names` followed by those of the predicates of one argument, in the order of their first clauses.

predicates(Text, Reply) :-
    catch(( setup_call_cleanup(open_string(Text, Stream), read_clauses(file, Stream, Pairs), close(Stream)),
            findall(Name, member(Name/1-_, Pairs), Found),
            list_to_set(Found, Names),
            Fields = [names|Names]
          ),
          Error,
          problem(Error, Fields)),
    atomic_list_concat(Fields, '\t', Reply).

problem(refused(Kind, Details), [Kind|Details]) :- !.
problem(error(resource_error(_), _), [endless]) :- !.
problem(Error, [error, Text]) :-
    ( Error = error(Formal, _) -> true ; Formal = Error ),
    brief(Formal, Text).

brief(Term, Text) :- format(atom(Text), '~W', [Term, [quoted(true), max_depth(8)]]).

refuse(Kind, Culprit) :- brief(Culprit, Text), throw(refused(Kind, [Text])).

load(Module, Clauses) :-
    set_module(Module:base(system)),
    forall(member(Clause, Clauses), assertz(Module:Clause)).

all_values(Module, Limit, Scenes, Values) :- maplist(scene_values(Module, Limit), Scenes, Values).

scene_values(Module, Limit, Scene, Values) :-
    call_with_inference_limit(findall(Value, Module:value(Scene, Value), Values), Limit, Result),
    ( Result == inference_limit_exceeded -> throw(refused(endless, [])) ; true ).

labels(Entry, Limit, Scenes, Labels) :- maplist(label(Entry, Limit), Scenes, Labels).

label(Entry, Limit, Scene, Label) :-
    (   call_with_inference_limit(call(Entry, Scene), Limit, Result)
    ->  ( Result == inference_limit_exceeded -> throw(refused(endless, [])) ; Label = 1 )
    ;   Label = 0
    ).

% Reading

%   The rule's clauses, and those of the background and the facts that they reach. Where several of the three
%   define a predicate, the first wins.
program(Entry, Rule, Background, Facts, Clauses) :-
    ( Entry == valid/1 -> Origin = rule ; Origin = file ),
    maplist(definitions, [Origin, background, facts], [Rule, Background, Facts], [Own, Shared, Given]),
    append([Own, Shared, Given], Definitions),
    ( memberchk(Entry-_, Definitions) -> true ; throw(refused(no_valid, [])) ),
    ( Origin == rule -> pairs_keys(Own, Roots) ; Roots = [] ),
    reach([Entry|Roots], Definitions, [], Clauses).

definitions(Origin, Text, Definitions) :-
    setup_call_cleanup(open_string(Text, Stream), read_clauses(Origin, Stream, Pairs), close(Stream)),
    keysort(Pairs, Sorted),
    group_pairs_by_key(Sorted, Definitions).

read_clauses(Origin, Stream, Pairs) :-
    % Asking for quasi quotations keeps the reader from running their parsers.
    catch(read_term(Stream, Term, [module(kandy_judge), quasi_quotations(Quoted)]),
          error(syntax_error(What), Context),
          syntax_problem(Origin, What, Context)),
    (   Quoted \== []
    ->  refuse(forbidden, 'a quasi quotation')
    ;   Term == end_of_file
    ->  Pairs = []
    ;   Origin \== rule, ground(Term), needless(Term)
    ->  read_clauses(Origin, Stream, Pairs)
    ;   defines(Term, Indicator, Clause),
        Pairs = [Indicator-Clause|Rest],
        read_clauses(Origin, Stream, Rest)
    ).

syntax_problem(Origin, What, Context) :-
    ( Context = stream(_, Line, _, _) -> true ; Line = 1 ),
    brief(What, Text),
    throw(refused(syntax, [Origin, Line, Text])).

%   Directives that a stand-alone Prolog file may need, and that change nothing here.
needless((:- discontiguous(_))).
needless((:- style_check(_))).
needless((:- use_module(library(Library)))) :- ( pure_library(Library) ; memberchk(Library, [dif, occurs, yall]) ), !.
needless((:- use_module(Library, _))) :- needless((:- use_module(Library))).

defines(Term, _, _) :- nonvar(Term), ( Term = (:- _) ; Term = (?- _) ), !, refuse(directive, Term).
defines(Term, Name/Arity, (Head :- Body)) :-
    ( nonvar(Term), Term = (Head :- Body) -> true ; Head = Term, Body = true ),
    ( callable(Head) -> functor(Head, Name, Arity) ; refuse(head, Head) ),
    ( reserved(Name/Arity) -> refuse(head, Name/Arity) ; true ).

reserved(Name/_) :- memberchk(Name, [:, :-, ?-, -->, =>, ?=>, '|', '[|]', >>, ^, $, @, call]).
reserved(Name/Arity) :- functor(Head, Name, Arity), predicate_property(Head, built_in).

% Checking

reach([], _, _, []).
reach([Indicator|Queue], Definitions, Done, Clauses) :-
    (   memberchk(Indicator, Done)
    ->  reach(Queue, Definitions, Done, Clauses)
    ;   memberchk(Indicator-Own, Definitions),
        foldl(clause_calls(Definitions), Own, Next, Queue),
        append(Own, Rest, Clauses),
        reach(Next, Definitions, [Indicator|Done], Rest)
    ).

clause_calls(Definitions, (_ :- Body)) --> calls(Body, 0, Definitions).

%   The defined predicates that Goal calls when given Extra more arguments. Throws on any other call that is
%   not known to be pure.
calls(Goal, _, _) --> { var(Goal), !, throw(refused(variable, [])) }.
calls(Goal, _, _) --> { \+ callable(Goal), !, refuse(undefined, Goal) }.
calls(Module:Goal, _, _) --> { !, refuse(forbidden, Module:Goal) }.
calls(Parameters>>Body, Extra, Definitions) -->
    { is_list(Parameters), !, length(Parameters, Taken), Left is max(0, Extra - Taken) },
    calls(Body, Left, Definitions).
calls(Closure, Extra, Definitions) -->
    { Closure =.. Given, length(More, Extra), append(Given, More, Parts), Goal =.. Parts,
      functor(Goal, Name, Arity) },
    (   { memberchk(Name/Arity-_, Definitions) }
    ->  [Name/Arity]
    ;   { pure(Name/Arity) }
    ->  { repeatable(Goal), Goal =.. [_|Arguments] },
        (   { predicate_property(Goal, meta_predicate(Head)) }
        ->  { Head =.. [_|Modes] }, foldl(argument_calls(Definitions), Modes, Arguments)
        ;   []
        )
    ;   { reserved(Name/Arity) ; predicate_property(Goal, visible) }
    ->  { refuse(forbidden, Name/Arity) }
    ;   { pairs_keys(Definitions, Known), maplist(brief, [Name/Arity|Known], Names),
          throw(refused(undefined, Names)) }
    ).

argument_calls(Definitions, Mode, Goal) --> { integer(Mode), ! }, calls(Goal, Mode, Definitions).
argument_calls(Definitions, ^, Goal) -->
    { nonvar(Goal), Goal = _^Inner, ! },
    argument_calls(Definitions, ^, Inner).
argument_calls(Definitions, ^, Goal) --> !, calls(Goal, 0, Definitions).
argument_calls(_, Mode, Goal) --> { memberchk(Mode, [:, //]) -> refuse(forbidden, Goal) ; true }.

%   A label must not depend on the clock or on chance.
repeatable(Goal) :-
    (   functor(Goal, Name, 2), memberchk(Name, [is, <, >, =<, >=, =:=, =\=]),
        sub_term(Term, Goal), callable(Term), functor(Term, Function, _),
        memberchk(Function, [random, random_float, cputime, realtime])
    ->  refuse(forbidden, Term)
    ;   true
    ).

pure_library(Library) :- member(Library, [lists, apply, pairs, ordsets, aggregate]).

pure(call/Arity) :- between(1, 8, Arity).
pure(Indicator) :-
    memberchk(Indicator, [
        (',')/2, (;)/2, (->)/2, (*->)/2, (\+)/1, (!)/0, true/0, fail/0, false/0, not/1, once/1, ignore/1,
        repeat/0, catch/3, forall/2, findall/3, findall/4, bagof/3, setof/3,
        (=)/2, (\=)/2, (==)/2, (\==)/2, (@<)/2, (@>)/2, (@=<)/2, (@>=)/2, (=@=)/2, (\=@=)/2, compare/3, dif/2,
        (is)/2, (<)/2, (>)/2, (=<)/2, (>=)/2, (=:=)/2, (=\=)/2, succ/2, plus/3, between/3,
        var/1, nonvar/1, atom/1, number/1, integer/1, float/1, atomic/1, compound/1, callable/1, is_list/1,
        string/1, ground/1, functor/3, arg/3, (=..)/2, compound_name_arguments/3, copy_term/2, sub_term/2,
        length/2, memberchk/2, sort/2, sort/4, msort/2, keysort/2, predsort/3,
        atom_chars/2, atom_codes/2, atom_length/2, atom_concat/3, atom_number/2, atom_string/2, char_code/2,
        atomic_list_concat/2, atomic_list_concat/3, sub_atom/5, upcase_atom/2, downcase_atom/2,
        number_codes/2, number_string/2, split_string/4, string_chars/2, string_codes/2, string_concat/3,
        string_length/2, string_to_atom/2, sub_string/5, term_string/2, term_to_atom/2,
        number_chars/2, name/2, char_type/2, code_type/2, string_lower/2, string_upper/2, string_code/3,
        text_concat/3, text_to_string/2, sub_atom_icasechk/3, term_variables/2, subsumes_term/2, divmod/4,
        compound_name_arity/3
    ]).
pure(Indicator) :-
    pure_library(Library),
    module_property(Library, exports(Exports)),
    memberchk(Indicator, Exports).
