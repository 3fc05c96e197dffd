// Preloaded into Node programs under test, some of which bind every interface
// and have no option to do otherwise.
const net = require("node:net");

const listen = net.Server.prototype.listen;
const isPort = (value) => value === undefined || /^\d+$/.test(String(value));

net.Server.prototype.listen = function (...args) {
  const callback = typeof args.at(-1) === "function" ? [args.pop()] : [];
  const [first] = args;
  if (isPort(first)) {
    args = [{ port: Number(first ?? 0), host: "127.0.0.1" }];
  } else if (typeof first === "object" && "port" in first) {
    args = [{ ...first, host: "127.0.0.1" }];
  }
  this.once("listening", () => {
    const { address, port } = this.address();
    if (port) console.error(`loopback: listening on ${address}:${port}`);
  });
  return listen.apply(this, [...args, ...callback]);
};
