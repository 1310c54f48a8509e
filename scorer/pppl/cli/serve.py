"""`pppl serve`"""

from pppl.options import LoadOptions
from pppl_service.settings import Settings


def serve(settings: Settings, load: LoadOptions) -> None:
    """Start the HTTP service and its web page. A key, if wanted, comes from PPPL_API_KEY."""
    from pppl_service import server

    server.serve(settings, load)
