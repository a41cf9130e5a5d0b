# The page of `ingot graph`: its HTML with the style and the scripts inside, as the gzip data `page_template`.

set(web ${PROJECT_SOURCE_DIR}/src/explain/page/web)
set(scripts data format stage place camera canvas search panel profile main) # each may use those before it
list(TRANSFORM scripts REPLACE ".+" "${web}/\\0.js")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${web}/page.html ${web}/page.css ${scripts})

file(READ ${web}/page.html page)
file(READ ${web}/page.css style)
string(REPLACE "/* style */" "${style}" page "${page}")
foreach(path ${scripts})
    file(READ ${path} script)
    string(REPLACE "/* scripts */" "${script}\n/* scripts */" page "${page}")
endforeach()
ingot_strip_text(page)
file(WRITE ${PROJECT_BINARY_DIR}/page.html "${page}")
file(ARCHIVE_CREATE OUTPUT ${PROJECT_BINARY_DIR}/page.html.gz PATHS ${PROJECT_BINARY_DIR}/page.html
     FORMAT raw COMPRESSION GZip)

# A header with no time in it keeps the build reproducible.
file(READ ${PROJECT_BINARY_DIR}/page.html.gz bytes OFFSET 8 HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "1f8b080000000000${bytes}")
string(LENGTH "${page}" length)
file(CONFIGURE OUTPUT page_template.c CONTENT "const unsigned char page_template[] = {${bytes}};
const unsigned page_template_bytes = sizeof page_template, page_template_length = ${length};\n")
target_sources(ingot_explain PRIVATE ${PROJECT_BINARY_DIR}/page_template.c)
