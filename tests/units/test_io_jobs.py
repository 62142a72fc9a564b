from pathlib import Path
from tempfile import TemporaryDirectory

from pytest import raises

from hiersim_nb._io.jobs import open_job
from hiersim_nb.errors import InputError


def test_io_jobs():
    def squares(out, resume, power=2, fail_at=None):
        seen = []
        with open_job(out, {"power": power}, range(5), resume, lambda _: False) as job:
            for batch in job.batches(2):
                if fail_at in batch:
                    raise KeyboardInterrupt
                job.write(b"".join(b"%d\n" % k**power for k in batch), len(batch), 0)
                seen += batch
        return seen

    with TemporaryDirectory() as scratch:
        (out := Path(scratch, "a.csv")).write_text("older")
        with raises(KeyboardInterrupt):
            squares(out, resume=False, fail_at=3)
        print(sorted(file.name for file in out.parent.iterdir()))
        with raises(InputError, match="another choice of power"):
            squares(out, resume=True, power=3)
        assert out.read_text() == "older" and squares(out, resume=True) == [2, 3, 4]
        assert out.read_text() == "0\n1\n4\n9\n16\n" and list(out.parent.iterdir()) == [out]
