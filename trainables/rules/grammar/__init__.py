"""The grammar of rules. A rule is a statement about numbers and kinds of objects, which relations connect."""
