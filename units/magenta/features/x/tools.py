"""Answering a mention on X. The tool only declares the reply, which the flow sends after the turn."""

from units.magenta.errors import BadInput
from units.magenta.turns.arguments import Words
from units.magenta.turns.session import Session
from units.magenta.turns.tool import tool


@tool("x", needs="x", operator=False)
def add_post_to_x_thread(session: Session, text: Words) -> str:
    """Add a post of up to 280 characters to your reply. CJK and emoji count 2, and a link 23."""
    from units.magenta.features.x.length import LIMIT, weighted_length
    from units.magenta.features.x.replies import text_problem

    posts, length = session.intents.posts, weighted_length(text)
    if session.intents.ignore is not None:
        raise BadInput("you have ignored this notification, and can't also reply to it")
    if problem := text_problem(text):
        raise BadInput(f"not added ({problem}): X counts it as {length}, and the limit is {LIMIT}")
    if text in posts:
        raise BadInput("not added: that post is already in your reply")
    if len(posts) >= session.agent.config.preflight.max_thread_posts:
        raise BadInput(f"not added: a reply has at most {len(posts)} posts")
    posts.append(text)
    return f"added post {len(posts)} ({length} of {LIMIT}); the reply goes to preflight when this turn ends"
