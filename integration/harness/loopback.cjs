// Preloaded into Node programs under test, some of which bind every interface
// and have no option to do otherwise.
const { prototype } = require("node:net").Server;

// Giving listen() a host would make it asynchronous, and some programs read their
// port as soon as it returns. So the address is replaced where it is bound.
const bind = prototype._listen2;
if (!bind) throw new Error("this version of Node cannot be kept on loopback");

prototype._listen2 = function (address, port, family, ...rest) {
  if (family !== 4 && family !== 6) return bind.call(this, address, port, family, ...rest); // not TCP
  this.prependOnceListener("listening", () => {
    const bound = this.address();
    console.error(`loopback: listening on ${bound.address}:${bound.port}`);
  });
  return bind.call(this, "127.0.0.1", port, 4, ...rest);
};
