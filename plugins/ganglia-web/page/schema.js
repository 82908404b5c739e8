// jobmond's states and classes, as make_schema.py has written them down.

export const schema = await (await fetch(new URL('schema.json', import.meta.url), {cache: 'no-cache'})).json();
