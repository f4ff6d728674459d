import shutil

from dartide.cli import main


def test_check_draws_the_good_bodies_and_names_the_bad(library, tmp_path, capsys):
    folder = tmp_path / "library" / "beast"
    folder.mkdir(parents=True)
    shutil.copy(min(library.glob("*/*.glb")), folder / "good.glb")
    (folder / "bad.glb").write_text("not a mesh")

    code = main(["check", str(folder.parent), "-o", str(tmp_path / "model")])

    out, error = capsys.readouterr()
    assert (code, error.splitlines()[-1]) == (1, "dartide: 1 of 2 bodies cannot be used")
    assert [line.partition(":")[0] for line in out.splitlines()[:2]] == ["beast/bad", "beast/good"]
    assert out.splitlines()[2] == str(tmp_path / "model.work/check.png")
    assert (tmp_path / "model.work/check.png").is_file()
