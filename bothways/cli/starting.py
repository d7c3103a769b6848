"""`bothways init`."""

import os
from importlib.resources import files

from dotenv import dotenv_values

from bothways.cli.exits import Exit
from bothways.cli.options import Options
from bothways.cli.terminal import say
from bothways.errors import ConfigError
from bothways.settings.variables import REFERENCE


async def init(options: Options) -> int:
    template = (files("bothways") / "config" / "two-way.yaml").read_text(encoding="utf-8")
    options.config.parent.mkdir(parents=True, exist_ok=True)
    try:
        with options.config.open("x", encoding="utf-8") as config:
            config.write(template)
    except FileExistsError:
        raise ConfigError(f"{options.config} already exists, and is left as it is. Name another with -c.") from None

    env_file = options.config.parent / ".env"
    present = dotenv_values(env_file, interpolate=False)
    wanted = [name for name in REFERENCE.findall(template) if name not in present]
    with open(env_file, "a", encoding="utf-8", opener=lambda path, flags: os.open(path, flags, 0o600)) as env:
        if wanted and env.tell():
            env.write("\n")
        env.writelines(f"{name}=''\n" for name in wanted)

    say(f"Wrote {options.config} and {env_file}. Next:")
    say(f"  1. Put your servers and folders in {options.config}.")
    say(f"  2. Put the passwords in {env_file}, and keep that file out of version control.")
    say(f"  3. Test them:                 {options.command('check')}")
    say(f"  4. See what a sync would do:  {options.command('plan')}")
    return Exit.OK
