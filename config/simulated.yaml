# Runs as it is, against two simulated repositories:
#   bothways simulate --port 8401 &
#   bothways simulate --port 8402 --latency 150 &
#   bothways run -c config/simulated.yaml
# A simulator starts empty each time, so remove the state folder when you restart one.

state: ./state

systems:
  sydney: &simulated
    type: alfresco
    url: http://127.0.0.1:8401
    user: admin
    password: admin
    tracking_secret: secret
  london:
    <<: *simulated
    url: http://127.0.0.1:8402

routes:
  shared:
    between: ["sydney:/Shared", "london:/Shared"]
