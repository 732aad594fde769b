from loopledger._drive.loops._deeploop import DeepLoop
from reducers.research.view import ResearchView

Loop = DeepLoop[ResearchView]
