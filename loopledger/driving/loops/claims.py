from loopledger.driving.loops import Base
from loopledger.reducers.claims.model import ClaimsView


class Loop(Base[ClaimsView]):
    def progress(self, view: ClaimsView) -> object:
        return super().progress(view), len(view.sources), len(view.claims), view.verdicts
