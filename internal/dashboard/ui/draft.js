// The arguments of a call as they are being typed, in fields or as JSON. Values stay
// text throughout, because JavaScript's numbers would round a 64-bit integer.

const numerals = {integer: /^-?(0|[1-9]\d*)$/, number: /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/};

// Text that a field would alter, or would not show: it stays JSON, with its escapes.
const unshowable = /[^\P{C}\n\t]|\p{Default_Ignorable_Code_Point}/u;

export const choicesOf = p => p.choices ?? (p.type === 'boolean' ? ['true', 'false'] : null);

const kindOf = p => choicesOf(p) ? 'choice' : p.type === 'string' ? 'text' : Object.hasOwn(numerals, p.type) ? 'number' : 'json';

const stringIn = json => json.startsWith('"') ? JSON.parse(json) : null;

function syntaxError(text) {
  try {
    JSON.parse(text);
    return null;
  } catch (error) {
    return error.message;
  }
}

/** A fault in the arguments. The field is the name of the one at fault, if one is. */
const fault = (message, field) => Object.assign(new Error(message), {field});

export class Draft {
  /** The text of "Edit as JSON", or null while the fields show. */
  json = null;
  /** Each is {parameter, kind, text}. One with no text is not sent. */
  fields = [];

  constructor(parameters) {
    this.fit(parameters);
  }

  /** Takes other parameters, and returns the names of the values that no longer fit and were cleared. */
  fit(parameters) {
    const typed = new Map(this.fields.filter(field => field.text).map(field => [field.parameter.name, field]));
    this.parameters = parameters;
    this.fields = parameters.map(parameter => {
      const kind = kindOf(parameter), old = typed.get(parameter.name);
      const fits = old?.kind === kind && (kind !== 'choice' || choicesOf(parameter).includes(old.text));
      if (fits) typed.delete(parameter.name);
      return {parameter, kind, text: fits ? old.text : ''};
    });
    return this.json === null ? [...typed.keys()] : [];
  }

  /** Goes from fields to JSON or back, with every value. It throws if one would be lost. */
  switchView() {
    if (this.json === null) {
      this.json = compose(this.fields);
      return;
    }
    const values = members(checked(this.json));
    const extra = [...values.keys()].filter(name => !this.parameters.some(p => p.name === name)).map(name => ({name, type: 'not in the schema'}));
    this.fields = [...this.parameters, ...extra].map(parameter => fieldFor(parameter, values.get(parameter.name)));
    this.json = null;
  }

  /** Returns what to send, or throws. */
  body() {
    if (this.json !== null) return checked(this.json);
    const body = compose(this.fields), missing = this.fields.find(field => field.parameter.required && !valueOf(field))?.parameter.name;
    if (missing !== undefined) throw fault(`“${missing}” is required`, missing);
    return body;
  }
}

/** Returns a field's value as JSON, or '' if it has none. */
function valueOf({parameter: {name, type}, kind, text}) {
  if (kind === 'text') return text && JSON.stringify(text);
  const value = text.trim();
  if (value && kind === 'number' && !numerals[type].test(value)) {
    throw fault(`“${name}” must be ${type === 'integer' ? 'a whole number' : 'a number'}, such as 42`, name);
  }
  if (value && syntaxError(value)) throw fault(`“${name}” must be JSON, such as "text" in double quotes, 42, [1, 2] or {"a": 1}`, name);
  return value;
}

function compose(fields) {
  const lines = fields.filter(valueOf).map(field => `  ${JSON.stringify(field.parameter.name)}: ${valueOf(field)}`);
  return lines.length ? `{\n${lines.join(',\n')}\n}` : '{}';
}

function checked(json) {
  const error = syntaxError(json);
  if (error) throw fault(`the arguments are not JSON: ${error}`);
  if (!json.trim().startsWith('{')) throw fault('the arguments must be a JSON object, such as {}');
  return json;
}

/** Splits a valid JSON object into the text of each value, by name. */
function members(json) {
  const values = new Map();
  let depth = 0, name = null, start = 0;
  for (const {0: token, index} of json.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\]:,]/g)) {
    if (depth === 1 && name === null && token.startsWith('"')) name = JSON.parse(token);
    else if (depth === 1 && token === ':') start = index + 1;
    else if (depth === 1 && name !== null && (token === ',' || token === '}')) {
      if (values.has(name)) throw fault(`“${name}” is there twice, and the form has one field for it`);
      values.set(name, json.slice(start, index).trim());
      name = null;
    }
    if (token === '{' || token === '[') depth++;
    if (token === '}' || token === ']') depth--;
  }
  return values;
}

/** Returns the field that holds a JSON value: the parameter's usual one if it can, or else one for JSON. */
function fieldFor(parameter, json) {
  const kind = kindOf(parameter);
  if (json === undefined) return {parameter, kind, text: ''};
  const string = stringIn(json);
  const text = kind === 'choice' ? choicesOf(parameter).find(choice => choice === json || string !== null && stringIn(choice) === string)
    : kind === 'text' ? string && !unshowable.test(string) && string
    : kind === 'number' && numerals[parameter.type].test(json) && json;
  return text ? {parameter, kind, text} : {parameter, kind: 'json', text: json};
}
