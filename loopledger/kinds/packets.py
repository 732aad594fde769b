"""What the manifests of reviews and research share."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from loopledger.access.handle import Ledger


def refresh_packet(ledger: "Ledger", run: str, settings: dict[str, Any]) -> list[str]:
    if not settings.get("spec_folder"):
        return []
    from loopledger.recording.packet_folder import refresh

    return refresh(ledger, run)
