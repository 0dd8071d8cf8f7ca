# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The ways in which a request fails."""

from __future__ import annotations

from .._model.errors import UserError
from .._model.raw import Json, dig


class UnreachableError(UserError):
    """No answer came, so a write may or may not have happened."""


class ApiError(UserError):
    def __init__(self, request: str, code: int, status: Json, retry_after: float) -> None:
        self.code = code
        self.retry_after = retry_after
        self.message = str(status.get("message") or f"HTTP {code}")
        self.detail = str(status.get("error") or self.message)  # a proxied server may answer in its own form
        self.causes = {
            cause.get("reason"): cause.get("message", "") for cause in dig(status, "details", "causes") or ()
        }
        self.from_webhook = self.message.startswith("admission webhook ") or "failed calling webhook" in self.message
        if code == 401:
            text = "The API server rejected the credentials (401 Unauthorized). They are wrong or have expired."
        elif self.lacks_permission:
            text = f"Missing permission: {self.message}."
        else:
            text = f"The API server answered {code} to {request}: {self.message}"
        super().__init__(text)

    @property
    def lacks_permission(self) -> bool:
        return self.code == 403 and not self.causes and not self.from_webhook and " cannot " in self.message

    @property
    def is_denial(self) -> bool:
        """Whether an admission webhook, a policy or Pod Security has judged the object, and said no."""
        return "denied the request" in self.message or any(
            text in self.message for text in ("ValidatingAdmissionPolicy '", "violates PodSecurity")
        )

    @property
    def retryable(self) -> bool:
        """Whether the same request may succeed later."""
        return self.code == 429 or self.code >= 500
