chains:
  place:
    - mapper:
        send:
          - rename: {"cm:coverage": metadata.query.address}
        receive:
          - rename: {results.0.lat: "cm:latitude", results.0.lon: "cm:longitude"}
          - keep: ["cm:latitude", "cm:longitude"]
    - classifier:
        rules:
          - {type: Found, when: {metadata.status: 200}, has: results.0.lat}
          - {type: OverQuota, match: {error: "quota.*"}, then: wait, reason: error}
          - {type: NoSuchPlace, when: {metadata.status: 200}, then: park}
          - {type: Failed, reason: error}
    - json
    - http: {url: "${services.url}", request: GET /places, query: {key: "${places.key}"}}

  weather:
    - mapper:
        send:
          - rename: {"cm:latitude": metadata.lat, "cm:longitude": metadata.lon}
    - mapper:
        type: Report
        receive:
          - set: {"cm:description": "{now.sky}, {now.celsius} °C"}
    - classifier:
        rules:
          - {type: Report, when: {metadata.status: 200}, has: now.sky}
          - {type: NoStation, when: {metadata.status: [200, 404]}, then: park}
    - xml: {root: weather}
    - http: {url: "${services.url}", request: "GET /weather/{lat}/{lon}"}
