// The tests of focus, dialogs and small screens once more in Firefox, since browsers differ most in these.
process.env.IAB_TEST_BROWSER = "firefox";
await import("./actions.test.ts");
