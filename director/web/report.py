"""A plan and its record as one HTML file, which needs nothing else and runs no script."""

from importlib.resources import files
from pathlib import Path

from markupsafe import Markup

from director.run.audit import audit
from director.run.deployment import Deployment
from director.run.runner import digest_with_used
from director.schedule.documents import is_edited
from director.state.history import history
from director.state.lock import whoami
from director.state.recovery import timestamp
from director.web.document import parts_of, used_texts
from director.web.progress import Progress
from director.web.rendering import render


def report(deployment: Deployment) -> str:
    runs = []
    for run in history(deployment.file):
        progress = Progress(run.events or ())
        progress.stop()
        progress.name_steps(deployment)
        runs.append((run.row, progress))
    return render(
        "report.html",
        deployment=deployment,
        name=Path(deployment.text.name).name,
        edited=is_edited(deployment.file),
        digest=digest_with_used(deployment),
        parts=parts_of(deployment),
        used=used_texts(deployment),
        runs=runs,
        findings=list(audit(deployment)) if deployment.plan.approvers else None,
        written=timestamp(),
        writer=whoami(),
        style=Markup((files("director.web") / "static" / "page.css").read_text("utf-8")),
    )
