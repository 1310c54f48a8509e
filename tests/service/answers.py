def refusal(response):
    """The status and code of an error, which must have the documented shape."""
    assert list(response.json()) == ["error"] and list(response.json()["error"])[:2] == ["code", "message"]
    return response.status_code, response.json()["error"]["code"]
