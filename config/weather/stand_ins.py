"""Two made-up services for the example, on port 8090: places by address in JSON, and their weather in XML."""

from aiohttp import web

PLACES = {"Bennelong Point, Sydney": (-33.857, 151.215), "Point Nemo": (-48.877, -123.393)}
WEATHER = {(-33.857, 151.215): "<weather><now><sky>Sunny</sky><celsius>24</celsius></now></weather>"}


async def places(request: web.Request) -> web.Response:
    if request.query.get("key") != "example-key":
        return web.json_response({"error": "quota used up"}, status=403)
    found = PLACES.get(request.query.get("address", ""))
    return web.json_response({"results": [{"lat": found[0], "lon": found[1]}] if found else []})


async def weather(request: web.Request) -> web.Response:
    report = WEATHER.get((float(request.match_info["lat"]), float(request.match_info["lon"])))
    return web.Response(text=report or "No station is near.", status=200 if report else 404)


def services() -> web.Application:
    app = web.Application()
    app.add_routes([web.get("/places", places), web.get("/weather/{lat}/{lon}", weather)])
    return app


if __name__ == "__main__":
    web.run_app(services(), host="127.0.0.1", port=8090)
