"""The room's pages, with their scripts and their style."""

from pathlib import Path
from string import Template

from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response

MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
TITLES = {"join.html": "Join", "remote.html": "Remote", "teachers_only.html": "Remote"}  # each holds a <body>
WEB = Path(__file__).with_name("web")
FRAME = Template((WEB / "frame.html").read_text("utf-8"))
FILES = {path.name: path.read_bytes() for path in WEB.iterdir() if path.suffix in (".css", ".js")} | {
    name: FRAME.substitute(title=title, body=(WEB / name).read_text("utf-8")).encode() for name, title in TITLES.items()
}
CONTENT_SECURITY_POLICY = (
    "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


def file_response(name: str, status: int = 200) -> Response:
    """The policy forbids framing, against clickjacking."""
    headers = {
        "Cache-Control": "no-cache",
        "Content-Security-Policy": CONTENT_SECURITY_POLICY,
        "X-Content-Type-Options": "nosniff",
    }
    return Response(FILES[name], status, headers, MEDIA_TYPES[Path(name).suffix])


async def script_or_style(request: Request) -> Response:
    name = request.path_params["name"]
    return (
        file_response(name) if name in FILES and not name.endswith(".html") else PlainTextResponse("No such file.", 404)
    )


async def without_slash(request: Request) -> Response:
    return RedirectResponse(f"../{request.url.path.split('/')[-2]}")  # relative, so a proxy's prefix stays
