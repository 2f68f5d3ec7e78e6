"""The providers' errors. Agents recognise them by status, code and wording, so each follows its provider's."""

from typing import NamedTuple

from protocols import Json


class Error(NamedTuple):
    status: int
    code: str
    message: str


ANTHROPIC = {
    "http401": Error(401, "authentication_error", "invalid x-api-key"),
    "http402": Error(402, "billing_error", "Your credit balance is too low to access the API."),
    "http429": Error(429, "rate_limit_error", "This request would exceed your rate limit."),
    "http500": Error(500, "api_error", "Internal server error"),
    "overload": Error(529, "overloaded_error", "Overloaded"),
    "context": Error(400, "invalid_request_error", "prompt is too long: 1200000 tokens > 1000000 maximum"),
}
OPENAI = {
    "http401": Error(401, "invalid_api_key", "Incorrect API key provided."),
    "http402": Error(402, "insufficient_quota", "Insufficient credits."),
    "http429": Error(429, "rate_limit_exceeded", "Rate limit reached for requests."),
    "http500": Error(500, "server_error", "The server had an error while processing your request."),
    "overload": Error(503, "server_is_overloaded", "The engine is currently overloaded."),
    "context": Error(
        400,
        "context_length_exceeded",
        "This model's maximum context length is 1000000 tokens. However, your messages resulted in 1200000 tokens.",
    ),
}
GEMINI = {
    "http401": Error(401, "UNAUTHENTICATED", "Request had invalid authentication credentials."),
    "http402": Error(402, "FAILED_PRECONDITION", "Your prepayment credits are depleted."),
    "http429": Error(429, "RESOURCE_EXHAUSTED", "Resource has been exhausted (e.g. check quota)."),
    "http500": Error(500, "INTERNAL", "An internal error has occurred."),
    "overload": Error(503, "UNAVAILABLE", "The model is overloaded. Please try again later."),
    "context": Error(
        400,
        "INVALID_ARGUMENT",
        "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).",
    ),
}
ERRORS = tuple(OPENAI)


def error_reply(name: str, protocol: str) -> tuple[int, Json]:
    """The status and body of an error, for the function of that name in protocols.py."""
    if protocol == "anthropic":
        status, code, message = ANTHROPIC[name]
        return status, {"type": "error", "error": {"type": code, "message": message}}
    if protocol == "gemini":
        status, code, message = GEMINI[name]
        return status, {"error": {"code": status, "status": code, "message": message}}
    status, code, message = OPENAI[name]
    return status, {"error": {"type": code, "code": code, "param": None, "message": message}}
