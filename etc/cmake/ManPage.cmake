# Turns PAGE, the manual's page on the commands, into ibal.1. The other pages are installed in MANUAL.

file(READ ${PAGE} text)
string(REGEX REPLACE "\n## " "\n# " text "${text}")
string(REGEX REPLACE "\n### " "\n## " text "${text}")
string(REGEX REPLACE "^# [^\n]*" "# NAME\n\nibal - InfiniBand tools\n
# SYNOPSIS\n\n`ibal COMMAND [OPTION...]`\n\n# DESCRIPTION" text "${text}")
string(REGEX REPLACE "\\[([^]]*)\\]\\(#[^)]*\\)" "\\1" text "${text}")
string(REGEX REPLACE "\\[([^]]*)\\]\\(([^)#]*)[^)]*\\)" "\\1 (*\\2*)" text "${text}")

# Tables become definition lists, which suit a terminal. A third column is a default.
set(cell " ([^|\n]*) \\|")
string(REPLACE "\\|" "<or>" text "${text}")
string(REGEX REPLACE "\\|[^\n]*\n\\|---[^\n]*\n" "" text "${text}")
string(REPLACE "| |\n" "|\n" text "${text}")
string(REGEX REPLACE "\n\\|${cell}${cell}${cell}" "\n\\1\n: \\2. Default: \\3\n" text "${text}")
string(REGEX REPLACE "\n\\|${cell}${cell}" "\n\\1\n: \\2\n" text "${text}")
string(REPLACE "<or>" "|" text "${text}")

string(APPEND text "\n# SEE ALSO\n\nThe pages named above, in *${MANUAL}*.\n")
file(WRITE ibal.1.md "${text}")
execute_process(COMMAND ${LOWDOWN} -s -Tman -M title=IBAL -M section=1 -M "source=IBAL ${VERSION}"
	-o ibal.1 ibal.1.md COMMAND_ERROR_IS_FATAL ANY)
