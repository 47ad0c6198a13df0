# From the checkout's root: docker build -f deploy/Dockerfile -t artour .
FROM python:3.12 AS build
COPY . /src
RUN python -m venv /opt/artour && /opt/artour/bin/pip install --no-cache-dir /src

FROM python:3.12-slim
RUN apt-get update && apt-get install -y --no-install-recommends chromium fonts-liberation fonts-wqy-microhei \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/artour /opt/artour
RUN useradd --system --uid 7443 artour && install -d -o artour -m 700 /data
# Every command then finds its data in /data/artour.
ENV PATH=/opt/artour/bin:$PATH XDG_DATA_HOME=/data
USER artour
VOLUME /data
EXPOSE 7443
CMD ["artour", "ssi"]
