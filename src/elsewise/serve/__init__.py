"""A what-if page and a JSON API for one explainer. It needs the extra `serve`."""

from typing import TYPE_CHECKING, Any

from elsewise.core.targets import Target

if TYPE_CHECKING:
    from fastapi import FastAPI

    from elsewise.explaining.explainer import Explainer

__all__ = ["app"]


def app(
    explainer: "Explainer", target: Target = None, *, rows: Any = None, token: str | None = None, earlier: Any = None
) -> "FastAPI":
    """Make the ASGI app that serves an explainer, to run with uvicorn or to mount in your own service.

    The explainer's model is called from several threads at once. The manual's page on serving gives the routes, the
    guards and the limits.

    Parameters
    ----------
    explainer : Explainer
        Its method, constraints and glossary apply to every request. A request can add constraints, and lift none.
    target : label, list of labels, Probability, Range or Change, optional
        What every row is after, as in `Explainer.explain`. By default, the other class of a two-class model, and
        then no plan can be printed.
    rows : table, optional
        The cases that the page can open. A pandas index holds their IDs, and other tables count from 0. Without
        `rows`, cases are typed in, and no row of the explainer's data can be looked up.
    token : str, optional
        The secret that every request for data must send as `Authorization: Bearer`. Without one, the app answers only
        on loopback. Only the command reads `ELSEWISE_TOKEN`.
    earlier : Result or path, optional
        Advice that was given before, as `Explainer.follow_up` takes it. For a case with an ID that it holds, the page
        shows how far the person has come, and follows that advice up. `target` and `rows` then default to its own.

    Returns
    -------
    fastapi.FastAPI
        The app, which is ready to answer.

    Examples
    --------
    >>> import elsewise as ew
    >>> import pandas as pd
    >>> from fastapi.testclient import TestClient
    >>> data = pd.DataFrame({"income": range(1000, 9000, 100)})
    >>> model = ew.Model(lambda rows: rows["income"] >= 4200, output="label")
    >>> client = TestClient(ew.serve.app(ew.Explainer(model, data), True))
    >>> reply = client.post("/api/explain", json={"rows": [{"income": 3000}]}).json()
    >>> reply["rows"][0]["answers"][0]["row"]
    {'income': 4200}
    """
    from elsewise.explaining.explainer import engine_of
    from elsewise.serve.limits import check_installed, check_token

    check_installed()
    check_token(token, "`token`")
    from elsewise.serve.routes import application
    from elsewise.serve.service import Service

    return application(Service(engine_of(explainer), target, rows, earlier), token)
