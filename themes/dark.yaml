# A style is any of: a colour, `on` a colour, bold, dim, italic, underlined, reversed.
# A colour is a name, a number from 0 to 255, or #rrggbb.
styles:
  text: 252 on 234
  dim: "244"
  border: "239"
  title: "247"
  title_focused: bold 117
  bar: 252 on 237
  key: bold 117
  current: on 23
  cursor: on 238
  related: "110"
  breakpoint: bold 203
  changed: bold 221
  wrong: bold 231 on 124
  pending: underlined
  error: bold 210
  found: 16 on 221
  opcode: bold 111
  modifier: "110"
  register: "151"
  number: "216"
  label: "182"
  directive: "244"
  comment: italic 243
  string: "180"
  keyword: "176"
  pointer: "116"
# From the least value to the greatest.
heat: ["17", "25", "31", "37", "71", "143", "179", "208", "196"]
