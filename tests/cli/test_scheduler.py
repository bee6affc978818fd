import shutil
from pathlib import Path

import elsewise as ew
from elsewise.cli.model_files.loading import load_model


def test_a_job_resumes_with_the_model_that_it_trained(run, loans, address):
    loans[:26].to_parquet("rows", partition_cols=["risk"])
    line = f"explain loans.csv --label risk --target good --id CASE --rows rows --scheduler {address} --out out"
    assert "26 rows:" in run(line).out
    answers = ew.batch.load("out/batch").read("counterfactuals")
    assert set(load_model("out/model.skops", loans).model.predict(answers)) == {"good"}
    assert set(answers["case"]) <= set(loans["case"][:26])

    first, last = sorted(Path("out/batch/parts").iterdir())
    kept = first.stat().st_mtime_ns
    shutil.rmtree(last)
    said = run(line)
    assert "Resuming" in said.err
    assert "Training" not in said.err
    assert first.stat().st_mtime_ns == kept
    assert ew.batch.load("out/batch").read("counterfactuals").equals(answers)

    assert "cannot resume" in run(f"{line} -n 2", 2).err
    loans[:1].to_parquet("one.parquet")
    assert "1 row:" in run(f"{line} --rows one.parquet --overwrite").out


def test_overwrite_spares_a_file_that_the_user_put_in_the_job(run, loans, address):
    loans[:2].to_parquet("rows.parquet")
    line = f"explain loans.csv --label risk --model linear.skops --rows rows.parquet --scheduler {address} --out out"
    run(line)
    Path("out/batch/parts/notes.txt").write_text("mine")
    assert "notes.txt" in run(f"{line} --overwrite", 2).err
    assert Path("out/batch/parts/notes.txt").exists() and ew.batch.load("out/batch").finished
