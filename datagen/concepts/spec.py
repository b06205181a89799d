"""Where the concepts of each class come from: the `concepts:` section of an experiment."""

from pydantic import BaseModel, ConfigDict, Field

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"


class Concepts(BaseModel):
    """A file of concepts, or the language model that proposes them and the filters that thin them."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    file: str | None = Field(
        default=None,
        min_length=1,
        description="A JSON, YAML or CSV file with the concepts of each class. It is used as it is, "
        "and no model is asked.",
    )
    shuffle: int | None = Field(
        default=None,
        ge=0,
        description="A seed with which to give every class the concepts of another, as a control.",
    )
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
    key_variable: str = Field(
        default="OPENAI_API_KEY",
        min_length=1,
        description="The name of the environment variable that holds the endpoint's key, if it needs one.",
    )
    timeout: float = Field(
        default=60, gt=0, le=3600, description="Seconds that one request to the endpoint may take."
    )
    concurrency: int = Field(
        default=4, ge=1, le=256, description="Requests to the endpoint at one time, over all workers."
    )
    retries: int = Field(default=5, ge=0, le=100, description="Further tries after a request fails.")
    max_tokens: int = Field(
        default=96,
        ge=8,
        le=32768,
        description="The longest answer, in tokens. A model that reasons before it answers needs more.",
    )
    filter_model: str = Field(
        default="sentence-transformers/all-MiniLM-L6-v2",
        min_length=1,
        description="The sentence model whose cosine similarities the filters use.",
    )
    max_length: int = Field(default=30, ge=1, description="Concepts with more characters are dropped.")
    class_similarity: float = Field(
        default=0.85, gt=0, le=1, description="Concepts more similar than this to a class name are dropped."
    )
    concept_similarity: float = Field(
        default=0.9, gt=0, le=1, description="Concepts more similar than this to each other are merged."
    )
