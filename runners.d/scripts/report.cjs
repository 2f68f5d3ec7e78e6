// cli-gateway has Node load this in a check. Behind `npm test` there is no other way to give jest, vitest or mocha a
// reporter. For jest, this file is that reporter too.
'use strict';

const fs = require('fs');
const path = require('path');

const results = process.env.CLI_GATEWAY_RESULTS;
const file = path.join(results || '.', `node-${process.pid}.xml`);
const [, script = '', ...args] = process.argv;
const has = (option) => args.some((arg) => arg.startsWith(option));

const additions = {
  jest: () => [...(has('--reporters') ? [] : ['--reporters=default']), `--reporters=${__filename}`],
  vitest: () => [
    ...(has('--reporter') ? [] : ['--reporter=default']),
    ...(has('--outputFile') ? [] : ['--reporter=junit', `--outputFile.junit=${file}`]),
  ],
  // It has one reporter, and the last that is named counts.
  mocha: () => ['--reporter=tap'],
};

const runner = /^_?(jest|vitest|mocha)(\.[cm]?js)?$/.exec(path.basename(script));
if (results && runner && !process.env.CLI_GATEWAY_IN_A_TEST) {
  // A test may run tests of its own, whose failures are none of the project's.
  process.env.CLI_GATEWAY_IN_A_TEST = '1';
  const end = process.argv.indexOf('--');
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...additions[runner[1]]());
}

const quoted = (text) => `"${text.replace(/[<&"]/g, (c) => `&#${c.charCodeAt(0)};`)}"`;
const marks = { passed: '', failed: '<failure/>' };

module.exports = class Reporter {
  onRunComplete(_, { testResults: suites }) {
    const cases = suites.flatMap((suite) => {
      const broken = suite.testExecError ? [{ fullName: '', status: 'failed' }] : [];
      const start = `<testcase file=${quoted(suite.testFilePath)} name=`;
      const line = (test) => `${start}${quoted(test.fullName)}>${marks[test.status] ?? '<skipped/>'}</testcase>\n`;
      return [...suite.testResults, ...broken].map(line);
    });
    fs.writeFileSync(file, `<testsuite>${cases.join('')}</testsuite>`);
  }
};
