"""Shapes, in whatever form a database gives them, as WKT in longitude and latitude."""

import re
from functools import lru_cache
from typing import Any

import pyproj
import shapely

WGS84 = "EPSG:4326"
_HEX = re.compile(r"0[01]([0-9A-Fa-f]{2})+")
_NAMED = re.compile(r"SRID=(\d+);", re.IGNORECASE)
# PostgreSQL's own polygon and point types.
_NATIVE = re.compile(r"\(([^(),]+),([^(),]+)\)")


@lru_cache(maxsize=64)
def transformer(crs: str) -> pyproj.Transformer:
    try:
        return pyproj.Transformer.from_crs(crs, WGS84, always_xy=True)
    except pyproj.exceptions.ProjError:
        raise ValueError(f'{crs} is no known coordinate system. Name one as "EPSG:7853" does') from None


def to_wkt(value: object, crs: str | None) -> str | None:
    """`crs` is that of a shape that names none. Raises ValueError."""
    try:
        shape = _parse(value)
    except (shapely.errors.ShapelyError, NotImplementedError) as error:
        raise ValueError(f"holds no shape that can be read ({error}). Arcs must be densified first") from None
    if shape.is_empty:
        return None
    srid = shapely.get_srid(shape)
    crs = f"EPSG:{srid}" if srid > 0 else crs or WGS84
    shape = shapely.force_2d(shape)
    if crs != WGS84:
        convert: Any = transformer(crs).transform
        shape = shapely.transform(shape, convert, interleaved=False)
    west, south, east, north = shape.bounds
    if not (-180 <= west <= east <= 180 and -90 <= south <= north <= 90):
        raise ValueError("is not in longitude and latitude. Name its coordinate system under `crs`")
    if not shape.is_valid:
        raise ValueError(f"is not a valid shape: {shapely.is_valid_reason(shape)}")
    return str(shapely.to_wkt(shape, rounding_precision=-1 if crs == WGS84 else 9))


def _parse(value: object) -> Any:
    if isinstance(value, bytes | memoryview):
        return shapely.from_wkb(bytes(value))
    if not isinstance(value, str):
        raise ValueError("holds the driver's own object. Select it as WKT, as with SDO_UTIL.TO_WKTGEOMETRY")
    text = value.strip()
    if _HEX.fullmatch(text):
        return shapely.from_wkb(text)
    if text.startswith("{"):
        return shapely.from_geojson(text)
    if text.startswith("(") and (points := [(float(x), float(y)) for x, y in _NATIVE.findall(text)]):
        return shapely.Polygon(points) if text.startswith("((") else shapely.Point(points)
    if named := _NAMED.match(text):
        return shapely.set_srid(shapely.from_wkt(text[named.end() :]), int(named[1]))
    return shapely.from_wkt(text)
