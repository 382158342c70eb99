# From the project's root: docker build -f deploy/Dockerfile -t wireshift:0.1.2 .
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml README.md ./
COPY wireshift/__init__.py wireshift/py.typed wireshift/
COPY schemas schemas/
COPY translators translators/
COPY pipelines pipelines/
RUN python -m venv /opt/wireshift && /opt/wireshift/bin/pip install --no-cache-dir ".[report,analytics]"

FROM python:3.11-slim
COPY --from=build /opt/wireshift /opt/wireshift
ENV PATH=/opt/wireshift/bin:$PATH PYTHONUNBUFFERED=1
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /tmp
ENTRYPOINT ["wireshift"]
CMD ["run"]
