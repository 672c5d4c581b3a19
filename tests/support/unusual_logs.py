from rules.domain.logs import LogGroup, Sample
from rules.logs.classify.unusual import Unusual


def unusual(*texts, service="checkout", first_id=1, count=40):
    """A new log group for each text, with the ids `log-1`, `log-2` and so on."""
    groups = (
        LogGroup(
            f"log-{number}", service, text, "error", (), count, (Sample(text, None, f"app.log:{number}"),)
        )
        for number, text in enumerate(texts, first_id)
    )
    return [Unusual(group, before=0, during=count, change="new") for group in groups]
