set(ETWD_WEB ${PROJECT_SOURCE_DIR}/build/web CACHE PATH "Where web/bundle.js has written pages.c")
file(GLOB pages CONFIGURE_DEPENDS ${ETWD_WEB}/pages.c)
if(NOT pages)
  message(STATUS "No pages.c in ${ETWD_WEB}: etwctl gets no dashboard and no HTML report")
  set(pages ${CMAKE_CURRENT_BINARY_DIR}/no_pages.c)
  file(CONFIGURE OUTPUT ${pages} CONTENT [[
#include "clients/etwctl/dashboard/page.h"
const struct page pages[] = {{0}};
]])
endif()

etwd_folder(. NAME dashboard WITH sources views USES etwd_analysis etwd_metrics civetweb)
target_sources(etwd_dashboard PRIVATE ${pages})

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS openapi.json)
file(READ openapi.json bytes HEX)
string(REGEX REPLACE ".." "0x\\0," bytes ${bytes})
file(CONFIGURE OUTPUT openapi_json.inc CONTENT ${bytes})
target_include_directories(etwd_dashboard PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
