# `honcho start -c worker=4` runs four workers. Each needs a data folder of its own.
worker: exec bothways worker --data "state/$HONCHO_PROCESS_NAME"
