# docker compose -f docker-compose.yml -f docker-compose.follow.yml up
services:
  hdenet:
    environment:
      HDENET_PREDICTION_LOG: /log
    volumes: [log:/log]

volumes:
  log:
