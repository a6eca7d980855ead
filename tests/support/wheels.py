"""Builds a small wheel whose one script, `my-agent`, runs some code."""

import io
import zipfile

NAME = "my_agent-1.0-py3-none-any.whl"


def wheel(code="pass", requires=()):
    metadata = "Metadata-Version: 2.1\nName: my-agent\nVersion: 1.0\n"
    files = {
        "my_agent.py": f"def main():\n    {code}\n",
        "my_agent-1.0.dist-info/METADATA": metadata + "".join(f"Requires-Dist: {each}\n" for each in requires),
        "my_agent-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "my_agent-1.0.dist-info/entry_points.txt": "[console_scripts]\nmy-agent = my_agent:main\n",
        "my_agent-1.0.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return content.getvalue()
