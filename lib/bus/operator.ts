export const operatorOperations = {};
