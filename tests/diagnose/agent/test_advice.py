import pytest

from diagnose.agent.advice import contradicts


@pytest.mark.parametrize(
    ("action", "text"),
    [
        ("hold", "Errors look flat, but you should roll back anyway."),
        ("hold", "Roll checkout back to v1.2 now."),
        ("hold", "I recommend an immediate rollback."),
        ("hold", "The release should be reverted."),
        ("hold", "Escalate to the owner."),
        ("escalate", "A rollback is the best option."),
        ("escalate", "It is safe to roll back."),
        ("escalate", "No need to escalate."),
        ("escalate", "No action is needed."),
        ("escalate", "This can be ignored."),
        ("rollback", "Don\N{RIGHT SINGLE QUOTATION MARK}t roll back."),
        ("rollback", "A rollback is not needed."),
        ("rollback", "I don't think we should roll back."),
        ("rollback", "Rolling back won't help."),
        ("rollback", "We should wait and see."),
        ("rollback", "Everything is fine; hold."),
    ],
)
def test_plain_advice_against_the_verdict_is_caught(action, text):
    assert contradicts(text, action)


@pytest.mark.parametrize(
    ("action", "text"),
    [
        ("rollback", "Errors rose tenfold after v2. No migration blocks a rollback, so roll back to v1."),
        ("rollback", "Requests are waiting for database connections. Nothing was rolled back."),
        ("rollback", "Roll back and page the owner."),
        ("hold", "Errors are as usual, so there is no need to roll back or escalate."),
        ("hold", "Do not roll back. No action is needed."),
        ("hold", "v2 was deployed and rolled back, and errors recovered."),
        (
            "escalate",
            "Rollback is blocked by a breaking migration. Rolling back would break v1, so escalate.",
        ),
        ("escalate", "Rollback is not allowed: a migration is running. Page the owner."),
        ("escalate", "It is too early to say; look again in a few minutes."),
    ],
)
def test_describing_or_advising_against_another_action_is_no_contradiction(action, text):
    assert not contradicts(text, action)
