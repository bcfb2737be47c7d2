/** For dom.js. A function is a listener: "onclick". */
type Attributes = Record<string, string | number | ((event: Event) => void)>;
