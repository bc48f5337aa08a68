styles:
  text: 235 on 231
  dim: "243"
  border: "250"
  title: "240"
  title_focused: bold 25
  bar: 235 on 253
  key: bold 25
  current: on 194
  cursor: on 254
  related: "25"
  breakpoint: bold 160
  changed: bold 130
  wrong: bold 231 on 160
  pending: underlined
  error: bold 160
  found: 16 on 227
  opcode: bold 19
  modifier: "25"
  register: "22"
  number: "130"
  label: "90"
  directive: "243"
  comment: italic 243
  string: "94"
  keyword: "91"
  pointer: "30"
heat: ["195", "153", "117", "79", "149", "221", "214", "202", "160"]
