"""Prolog text without its comments and layout, for keys that must outlive an edit to either."""

import re

_ESCAPE = r"\\(?:x[0-9a-fA-F]+\\?|[0-7]+\\?|.)"
_TOKEN = re.compile(
    rf"""(?P<layout> (?: \s | %[^\n]* | /\* (?:(?!/\*).)*? \*/ )* )
    (?P<token>
        0' (?: {_ESCAPE} | '' | . )                                          # a character code
      | \d+'\w+ | \d+ (?:\.\d+)? [eE][-+]\d+ | \d+\.\d\w* | \w+              # a number or a name
      | (?P<quote>['"`]) (?: {_ESCAPE} | (?P=quote){{2}} | (?!(?P=quote))[^\\] )*+ (?P=quote)
      | (?: /\* | ['"`] ) .*                # after a nested comment or an open quote, all is kept
      | [^\w\s()\[\]{{}},|;!%'"`]+ | . | \Z                                  # symbols, punctuation
    )""",
    re.VERBOSE | re.DOTALL,
)


def without_layout(text: str) -> str:
    """The same program, with one space between tokens except where a space would change what they mean.

    `f(a)` is not `f (a)`, `-1` is not `- 1`, and a full stop ends a clause only before layout. After a
    variable, a number or a closing bracket comes an infix operator, so `N-1` is `N - 1`.
    """
    parts, before, last = [], "", ""
    for match in _TOKEN.finditer(text):
        if not (token := match["token"]):
            break
        is_infix = before in (")", "]", "}") or before[:1].isupper() or re.match(r"[\d_]", before)
        opens_arguments = token in ("(", "{") and last not in ("(", "[", "{", ",", "|")
        is_signed = last in ("-", "+") and token[0].isdigit()
        is_joined = last == "." or (not is_infix and (opens_arguments or is_signed))
        parts.append(token if is_joined and not match["layout"] else f" {token}")
        before, last = last, token
    return "".join(parts).removeprefix(" ")
