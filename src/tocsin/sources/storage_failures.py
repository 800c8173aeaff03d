"""Says why a request to storage failed, in few words that stay the same from one try to the next."""

import os
import re
from collections.abc import Mapping
from http import HTTPStatus

from tocsin.runner import masking
from tocsin.runner.secret_values import secrets_under

_LONGEST_CAUSE = 200
_STATUS = re.compile(r"status code:? (\d{3})")
_SERVICE_CODE = re.compile(r"<Code>(\w{1,60})</Code>")

# The first that matches the client's message names the cause.
_CAUSES = {
    r"Encountered (illegal character|empty path)|contained empty path segment": (
        "an object's name holds a control character, `//`, `/./` or `/../`, which cannot be listed; rename it"
    ),
    r"/latest/api/token|/computeMetadata/|/metadata/identity/": (
        "no credentials were found; give them under `storage` in tocsin.yaml, or in the environment"
    ),
    r"Received redirect without LOCATION": "the bucket is in another region; set the option `region`",
    r"BadScheme": "the endpoint is not https; set the option `allow_http`",
    r"ConnectionRefused|Connection refused": "the connection was refused",
    r"TimedOut|timed out": "the request timed out",
    r"dns error": "the host name was not found",
    r"InvalidCertificate": "the server's certificate is not trusted",
    r"error sending request|error decoding response body": "the connection failed",
}


def describe_failure(error: BaseException, options: Mapping[str, str]) -> str:
    text = str(error)
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    if status := _STATUS.search(text):
        phrase = next((known.phrase for known in HTTPStatus if known == int(status[1])), "")
        code = _SERVICE_CODE.search(text)
        return f"the server answered {status[1]} {phrase}".strip() + (f" ({code[1]})" if code else "")
    for pattern, cause in _CAUSES.items():
        if re.search(pattern, text):
            return cause
    mask = masking.Mask([*options.values(), *secrets_under("", os.environ)])
    first_line = mask.text(text).partition("\n")[0]
    steady = re.sub(r"https?://\S+|\?\S*=\S*| in [\d.]+[µnm]?s\b", "", first_line)
    return " ".join(steady.split())[:_LONGEST_CAUSE] or type(error).__name__
