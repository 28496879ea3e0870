"""Real servers on loopback, and ways to put a frame in each."""

import contextlib
import itertools
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl
import psycopg
import pytest
from psycopg.sql import Identifier

import polars_imb as imb

PASSWORD = "s3cret@word"
_NAMES = (f"rows_{number}" for number in itertools.count())
_TYPES = {
    pl.Boolean: "bool", pl.Float32: "real", pl.Float64: "float8", pl.Date: "date", pl.Null: "float8",
    pl.Int8: "int2", pl.Int16: "int2", pl.Int32: "int4", pl.Int64: "int8", pl.UInt32: "int8",
    pl.Datetime: "timestamp", pl.Decimal: "numeric", pl.UInt64: "numeric",
}  # fmt: skip


class Postgres:
    """`url` is of a role that can only SELECT."""

    dialect = "postgres"

    def __init__(self, port):
        self.url = f"postgresql://reader:{PASSWORD.replace('@', '%40')}@127.0.0.1:{port}/postgres"
        self.admin = psycopg.connect(
            host="127.0.0.1", port=port, user="admin", password=PASSWORD, dbname="postgres", autocommit=True
        )
        self.admin.execute(f"""
            CREATE ROLE reader LOGIN PASSWORD '{PASSWORD}'; GRANT pg_read_all_data TO reader;
            REVOKE TEMPORARY ON DATABASE postgres FROM PUBLIC""")

    def store(self, frame, name=None):
        name = name or next(_NAMES)
        columns = ", ".join(
            f"{Identifier(column).as_string()} {_type(dtype)}" for column, dtype in frame.schema.items()
        )
        self.admin.execute(f"DROP TABLE IF EXISTS {name}; CREATE UNLOGGED TABLE {name} ({columns})")
        with self.admin.cursor().copy(f"COPY {name} FROM STDIN") as copy:
            for row in frame.iter_rows():
                copy.write_row(row)
        return imb.table(self.url, name)

    def run(self, sql):
        with psycopg.connect(self.url) as connection:
            found = connection.execute(sql)
            return pl.DataFrame(
                found.fetchall(),
                [each.name for each in found.description],
                orient="row",
                infer_schema_length=None,
            )


def _type(dtype):
    return _type(dtype.inner) + "[]" if dtype == pl.List else _TYPES.get(dtype.base_type(), "text")


@contextlib.contextmanager
def postgres():
    path = os.pathsep.join([os.environ["PATH"], *map(str, Path("/usr/lib/postgresql").glob("*/bin"))])
    if not (initdb := shutil.which("initdb", path=path)):
        pytest.skip("PostgreSQL's server is not installed: initdb is not on the PATH")
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as free:
        port, data = free.getsockname()[1], Path(folder, "data")
        free.close()
        # PostgreSQL refuses to run as root.
        user = "nobody" if os.geteuid() == 0 else None
        shutil.chown(folder, user or os.geteuid())
        Path(folder, "password").write_text(PASSWORD)

        def call(program, *arguments):
            command = [Path(initdb).resolve().with_name(program), "-D", data, *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        call(
            "initdb",
            "-U",
            "admin",
            "-A",
            "password",
            "--pwfile=password",
            "-E",
            "UTF8",
            "--no-sync",
            "--no-locale",
        )
        call("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F")
        try:
            server = Postgres(port)
            with server.admin:
                yield server
        finally:
            call("pg_ctl", "stop", "-m", "immediate")


class Spark:
    dialect = "spark"

    def __init__(self, session):
        self.session = session

    def store(self, frame, name=None):
        signed = {
            pl.UInt32: pl.Int64,
            pl.UInt64: pl.Decimal(20, 0),
            pl.Null: pl.Float64,
            pl.Categorical: pl.String,
            pl.Enum: pl.String,
        }
        rows = self.session.createDataFrame(frame.cast(signed).to_arrow(compat_level=pl.CompatLevel.oldest()))
        if name:
            rows.createOrReplaceTempView(name)
        return rows

    def run(self, sql):
        return pl.DataFrame(self.session.sql(sql).toArrow())


# Small tables cost only planning and compiling.
FOR_SMALL_TABLES = {
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xshare:auto",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.constraintPropagation.enabled": "false",
    "spark.sql.ui.explainMode": "simple",
}


@contextlib.contextmanager
def spark(settings=FOR_SMALL_TABLES, cores=1):
    if not shutil.which("java") and "JAVA_HOME" not in os.environ:
        pytest.skip("Spark needs Java, which is not installed")
    from pyspark.sql import SparkSession

    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    with tempfile.TemporaryDirectory() as folder:
        own = {
            "spark.driver.host": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.log.level": "ERROR",
            "spark.sql.warehouse.dir": folder,
        }
        with (
            SparkSession.builder.master(f"local[{cores}]").config(map=own | settings).getOrCreate() as session
        ):
            yield Spark(session)
