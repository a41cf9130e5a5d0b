# Writes the man page. Its commands and options are what `ingot --help` and `ingot COMMAND --help` print.
#
#   cmake -DINGOT=COMMAND -DTEMPLATE=FILE -DVERSION=VERSION -DOUTPUT=FILE -P manual.cmake

function(read_help result)
    execute_process(COMMAND ${INGOT} ${ARGN} --help OUTPUT_VARIABLE text RESULT_VARIABLE status)
    if(NOT status EQUAL 0)
        message(FATAL_ERROR "ingot ${ARGN} --help failed: ${status}")
    endif()
    set(${result} "${text}" PARENT_SCOPE)
endfunction()

read_help(overview)
string(REGEX MATCHALL "\n  [a-z]+ " names "${overview}")
set(COMMANDS "")
foreach(name ${names})
    string(STRIP "${name}" name)
    read_help(text ${name})
    # \& keeps a line that starts with a dot or a quote from being read as a request.
    string(REPLACE "\\" "\\e" text "${text}")
    string(REGEX REPLACE "\n\n([^ \n])" "\n.PP\n\\\\&\\1" text "${text}")
    string(REGEX REPLACE "\n+ +((-., )?--[^ \n]+)( [^ \n]*) +" "\n.TP\n\\\\fB\\1\\\\fI\\3\\\\fR\n\\\\&" text "${text}")
    string(REGEX REPLACE "\n +" "\n.br\n\\\\&" text "${text}")
    string(PREPEND text ".SS ingot ${name}\n")
    string(REPLACE "-" "\\-" text "${text}")
    string(APPEND COMMANDS "${text}")
endforeach()
string(STRIP "${COMMANDS}" COMMANDS)
configure_file(${TEMPLATE} ${OUTPUT} @ONLY)
file(TOUCH ${OUTPUT})
