from askloop.answering.query import understand as understanding
from askloop.api.requests import App, Who, new_router
from askloop.core.intents import Trial, TrialResult

router = new_router("questions", questions=True)


@router.post("/understand")
def understand(app: App, caller: Who, request: Trial) -> TrialResult:
    """What would be made of a question. Nothing is searched or stored. For writers."""
    return understanding.try_out(app, caller, request)
