from loopledger.driving.loops import Loop
from loopledger.reducers.claims.model import ClaimsView


class ClaimsLoop(Loop[ClaimsView]):
    def progress(self, view: ClaimsView) -> object:
        return super().progress(view), len(view.sources), len(view.claims), view.verdicts
