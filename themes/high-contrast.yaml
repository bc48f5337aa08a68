styles:
  text: 231 on 16
  dim: "251"
  border: "231"
  title: "231"
  title_focused: bold 16 on 226
  bar: 231 on 18
  key: bold 226
  current: bold on 19
  cursor: underlined on 238
  related: bold 51
  breakpoint: bold 231 on 196
  changed: bold 16 on 226
  wrong: bold 231 on 196
  pending: underlined
  error: bold 231 on 124
  found: bold 16 on 51
  opcode: bold 51
  modifier: "159"
  register: "120"
  number: "226"
  label: "219"
  directive: "251"
  comment: "251"
  string: "229"
  keyword: bold 219
  pointer: "51"
heat: ["21", "33", "51", "46", "226", "208", "196", "231"]
