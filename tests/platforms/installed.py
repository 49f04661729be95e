"""Tries the wheel that is installed in this Python. It needs no other package, on any system."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import unittest
from pathlib import Path

import poolfix

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "ceil_mode.onnx"
PROGRAM = Path(sysconfig.get_path("scripts"), "poolfix" + sysconfig.get_config_var("EXE"))
NAME = "modèle 一.onnx"


def command(*arguments):
    return subprocess.run([PROGRAM, *arguments], capture_output=True, stdin=subprocess.DEVNULL)


class Installed(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(folder.name)
        shutil.copy(EXAMPLE, NAME)

    def test_the_command_does_the_main_job(self):
        self.assertEqual(command("check", NAME).returncode, 1)
        self.assertEqual(command("fix", NAME, "-o", "fixed.onnx").returncode, 0)
        self.assertEqual(command("check", "fixed.onnx").returncode, 0)
        self.assertEqual(command("verify", NAME, "fixed.onnx").returncode, 0)

    def test_the_module_writes_what_the_command_writes(self):
        expected = command("fix", NAME, "-o", "-").stdout
        self.assertEqual(poolfix.fix(EXAMPLE.read_bytes()).data, expected)
        self.assertTrue(poolfix.fix(NAME, NAME))
        self.assertEqual(Path(NAME).read_bytes(), expected)
        self.assertEqual(os.listdir(), [NAME])

    def test_an_error_reaches_python(self):
        with self.assertRaisesRegex(poolfix.FileError, "absent 一.onnx"):
            poolfix.check("absent 一.onnx")

    def test_compare_gets_its_arguments_and_gives_its_status(self):
        Path("echo/poolfix").mkdir(parents=True)
        Path("echo/poolfix/__init__.py").touch()
        echo = "import json, sys; print(json.dumps([sys.prefix, *sys.argv[1:]])); sys.exit(7)"
        Path("echo/poolfix/__main__.py").write_text(echo)
        arguments = ["compare", NAME, "", 'a "b"', "c d\\", '\\\\"', "*"]
        variables = os.environ | {"PYTHONPATH": os.path.abspath("echo")}
        done = subprocess.run([PROGRAM, *arguments], capture_output=True, env=variables)
        self.assertEqual(done.returncode, 7, done.stderr)
        prefix, *received = json.loads(done.stdout)
        self.assertTrue(os.path.samefile(prefix, sys.prefix))
        self.assertEqual(received, arguments)

    def test_compare_finds_the_real_module(self):
        Path("poolfix.py").write_text("raise SystemExit(9)")
        done = command("compare", "--help")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn(b"--runtime", done.stdout)


if __name__ == "__main__":
    unittest.main()
