"""Names a failed run as Harbor does. The error's class decides whether the reward counts and the trial is tried again."""

from harbor.agents.installed.base import (
    AgentAuthenticationError,
    AgentSafetyRefusalError,
    ApiInternalServerError,
    ApiOverloadedError,
    ApiRateLimitError,
    ApiUsageLimitError,
    ContextWindowExceededError,
    ModelNotFoundError,
    NetworkConnectionError,
    NonZeroAgentExitCodeError,
    UnknownApiError,
)

from .journal import Json

Failure = type[NonZeroAgentExitCodeError]

# omp's own words, for what a status does not tell. The first three are the model's failures, so the reward counts.
BY_WORDS: dict[str, Failure] = {
    "Make room with /compact": ContextWindowExceededError,
    "Rephrase the request": AgentSafetyRefusalError,
    "better at calling tools": NonZeroAgentExitCodeError,
    "Add credit to the account": ApiUsageLimitError,
    "allowance is used up": ApiUsageLimitError,
    "Check the provider's API key": AgentAuthenticationError,
    "Cannot connect to": NetworkConnectionError,
}
BY_STATUS: dict[int, Failure] = {
    401: AgentAuthenticationError,
    403: AgentAuthenticationError,
    404: ModelNotFoundError,
    429: ApiRateLimitError,
    500: ApiInternalServerError,
    502: ApiOverloadedError,
    503: ApiOverloadedError,
    529: ApiOverloadedError,
}
BEFORE_ANY_REQUEST: dict[str, Failure] = {
    "Error: There is no key for": AgentAuthenticationError,
    "Error: No model matches": ModelNotFoundError,
}


def classify(last_reply: Json | None, stderr: str) -> Failure:
    """Only the last reply is judged: a rate limit that a retry overcame, or that a command printed, is not the cause."""
    if last_reply is None:
        return _by_words(BEFORE_ANY_REQUEST, stderr) or NonZeroAgentExitCodeError
    if last_reply["stopReason"] != "error":
        return NonZeroAgentExitCodeError
    by_words = _by_words(BY_WORDS, last_reply.get("errorMessage", ""))
    return by_words or BY_STATUS.get(last_reply.get("errorStatus", 0), UnknownApiError)


def _by_words(table: dict[str, Failure], text: str) -> Failure | None:
    return next((failure for words, failure in table.items() if words in text), None)
