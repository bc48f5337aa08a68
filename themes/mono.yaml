# No colours: the theme when NO_COLOR is set.
styles:
  text: ""
  dim: dim
  border: dim
  title: ""
  title_focused: bold reversed
  bar: reversed
  key: bold
  current: reversed
  cursor: underlined
  related: bold
  breakpoint: bold
  changed: bold
  wrong: bold reversed
  pending: underlined
  error: bold
  found: reversed
  opcode: bold
  modifier: ""
  register: ""
  number: ""
  label: ""
  directive: dim
  comment: dim
  string: ""
  keyword: bold
  pointer: ""
heat: [reset]
