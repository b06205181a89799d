"""Where the concepts of each class come from: the `concepts:` section of an experiment."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
MAX_CONCEPTS = 50_000
"""Of all classes together."""
FEWEST_TOKENS, MOST_TOKENS = 8, 32_768
"""The bounds on the length of an answer."""


class Concepts(BaseModel):
    """A file of concepts, or the language model that proposes them and the filters that thin them."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    file: str | list[str] | None = Field(None, min_length=1)
    """A JSON, YAML or CSV file with the concepts of each class, or several to join. No model is then asked."""
    aliases: str | None = Field(None, min_length=1)
    """For classes that the file calls otherwise: a table or map that gives each the name of its entry."""
    threshold: float | None = Field(None, allow_inf_nan=False)
    """For a file with a number for each class and concept: a class has those above this."""
    subset: str | list[str] | list[int] | None = Field(None, min_length=1)
    """Keep only these concepts: a list, or a text file with one a line. Numbers count CUB's attributes from 1."""
    with_classes: bool = False
    """Each of a data set's own concepts arrives with the first class that has it, and not at the start."""
    shuffle: int | None = Field(None, ge=0)
    """A seed with which to give every class the concepts of another, as a control."""
    model: str = Field(
        default=DEFAULT_MODEL,
        min_length=1,
        description="The language model: a Hugging Face name or a local folder, or with `endpoint` the name "
        "that the server knows it by.",
    )
    endpoint: str | None = Field(
        default=None,
        min_length=1,
        description="The base URL of an OpenAI-compatible server, such as `http://localhost:11434/v1`. "
        "Without it, the model runs in the workers.",
    )
    key_variable: str = Field("OPENAI_API_KEY", min_length=1)
    """The variable that holds the endpoint's key. `NAME_API_KEY` goes only to the server in `NAME_BASE_URL`."""
    timeout: float = Field(60, gt=0, le=3600)
    """Seconds that one request to the endpoint may take."""
    concurrency: int = Field(4, ge=1, le=256)
    """Requests to the endpoint at one time."""
    retries: int = Field(5, ge=0, le=100)
    """Further tries after a request fails."""
    max_tokens: int = Field(96, ge=FEWEST_TOKENS, le=MOST_TOKENS)
    """The longest answer, in tokens. An endpoint starts with this, and gets more if its answers are cut."""
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh"] | None = None
    """How long the endpoint's model may reason before it answers. Without it, the server decides."""
    filter_model: str = Field("sentence-transformers/all-MiniLM-L6-v2", min_length=1)
    """The sentence model whose cosine similarities the filters use."""
    max_length: int = Field(30, ge=1)
    """Concepts with more characters are dropped."""
    class_similarity: float = Field(0.85, gt=0, le=1)
    """Concepts more similar than this to a class name are dropped."""
    concept_similarity: float = Field(0.9, gt=0, le=1)
    """Concepts more similar than this to each other are merged."""
