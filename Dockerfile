# Untested: no container engine has built this yet.
FROM python:3.11-slim-trixie AS build
RUN python -m venv /opt/steward
WORKDIR /src
COPY requirements.txt .
RUN /opt/steward/bin/pip install --no-cache-dir --requirement requirements.txt
COPY . .
RUN /opt/steward/bin/pip install --no-cache-dir --constraint requirements.txt '.[bedrock,mysql,oracle,trino]'

FROM python:3.11-slim-trixie
# Git reads the repositories of incidents.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /var/lib/steward --create-home steward
COPY --from=build /opt/steward /opt/steward
ENV PATH=/opt/steward/bin:$PATH STEWARD_HOME=/var/lib/steward PYTHONUNBUFFERED=1
USER 10001
WORKDIR /var/lib/steward
VOLUME /var/lib/steward
EXPOSE 8000
ENTRYPOINT ["steward"]
CMD ["serve", "--host", "0.0.0.0"]
