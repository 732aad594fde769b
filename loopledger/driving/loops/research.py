from loopledger.driving.loops._deeploop import DeepLoop
from loopledger.reducers.research.view import ResearchView

Loop = DeepLoop[ResearchView]
