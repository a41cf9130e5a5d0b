# Drops a source text's comments and indentation, which are a quarter of what the library
# would carry. Lines keep their numbers.
function(ingot_strip_text variable)
    string(REGEX REPLACE "\n *(//[^\n]*)?" "\n" stripped "${${variable}}")
    string(REGEX REPLACE " +// [^\n\"]*\n" "\n" stripped "${stripped}") # with a quote, it might be in a string
    set(${variable} "${stripped}" PARENT_SCOPE)
endfunction()
