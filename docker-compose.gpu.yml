# docker compose -f docker-compose.yml -f docker-compose.gpu.yml up
services:
  hdenet:
    build:
      args:
        VARIANT: cuda
    image: hdenet:0.1.0-cuda
    environment:
      HDENET_DEVICE: cuda
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: 1, capabilities: [gpu] }
