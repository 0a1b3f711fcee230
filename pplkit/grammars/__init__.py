"""Grammars of sentences and of programs: exact parsing, and induction from examples.

Where to read, each group in order:

- Both kinds: trees, forest, equations, derivations, base, packed.
- Sentences: notation, normal_form, chart, outside, prefixes, parses, sentences.
- Programs: guards, templates, interpreter, readings, programs.
- Induction: likelihoods and examples; chains and tempering, to sample; contexts, table, sums, tail, weighing and
  search, to sum; answers and induction.
"""

from .answers import ProgramPosterior
from .chains import ProgramChain
from .induction import induce
from .likelihoods import gaussian_noise, noisy_match
from .parses import Parses
from .programs import Program, ProgramGrammar
from .sentences import Grammar
from .trees import Tree

__all__ = [
    "Grammar",
    "Parses",
    "Program",
    "ProgramChain",
    "ProgramGrammar",
    "ProgramPosterior",
    "Tree",
    "gaussian_noise",
    "induce",
    "noisy_match",
]
